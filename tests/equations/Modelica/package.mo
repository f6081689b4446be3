package Modelica "The calls that the standard library makes of its tables, whose C code comes with OpenModelica"
  package Blocks
    package Types
      class ExternalCombiTable1D
        extends ExternalObject;

        function constructor
          input Real table[:, :];
          input Integer columns[:];
          output ExternalCombiTable1D curve;
        external "C" curve = ModelicaStandardTables_CombiTable1D_init2("NoName", "NoName", table, size(table, 1),
          size(table, 2), columns, size(columns, 1), 1, 4, 0) annotation(Library = {"ModelicaStandardTables", "ModelicaIO", "ModelicaMatIO", "zlib"});
        end constructor;

        function destructor
          input ExternalCombiTable1D curve;
        external "C" ModelicaStandardTables_CombiTable1D_close(curve);
        end destructor;
      end ExternalCombiTable1D;

      class ExternalCombiTimeTable
        extends ExternalObject;

        function constructor "Constant segments that repeat"
          input Real table[:, :];
          input Integer columns[:];
          output ExternalCombiTimeTable schedule;
        external "C" schedule = ModelicaStandardTables_CombiTimeTable_init2("NoName", "NoName", table, size(table, 1),
          size(table, 2), 0.0, columns, size(columns, 1), 3, 3, 0.0, 1, 0);
        end constructor;

        function destructor
          input ExternalCombiTimeTable schedule;
        external "C" ModelicaStandardTables_CombiTimeTable_close(schedule);
        end destructor;
      end ExternalCombiTimeTable;
    end Types;

    function value
      input Types.ExternalCombiTable1D curve;
      input Integer column;
      input Real u;
      output Real y;
    external "C" y = ModelicaStandardTables_CombiTable1D_getValue(curve, column, u);
    end value;

    function timeValue
      input Types.ExternalCombiTimeTable schedule;
      input Integer column;
      input Real t;
      input Real next;
      input Real before;
      output Real y;
    external "C" y = ModelicaStandardTables_CombiTimeTable_getValue(schedule, column, t, next, before);
    end timeValue;

    function nextEvent
      input Types.ExternalCombiTimeTable schedule;
      input Real t;
      output Real next;
    external "C" next = ModelicaStandardTables_CombiTimeTable_nextTimeEvent(schedule, t);
    end nextEvent;
  end Blocks;
end Modelica;
